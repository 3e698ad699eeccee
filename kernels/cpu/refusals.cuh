// What only a GPU can do. Using one of these names is a compile error that names the feature, in
// the words of GRD_REFUSAL. Headers that only a GPU has are recognised by the build itself.
#pragma once

#define GRD_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define GRD_ERROR(...) GRD_PRAGMA(GCC error #__VA_ARGS__)
#define GRD_REFUSE(...) GRD_ERROR(the CPU device does not support __VA_ARGS__)

#define asm GRD_REFUSE(inline PTX) asm
#define __asm asm
#define __asm__ asm

#define GRD_TEXTURES GRD_REFUSE(textures and surfaces)
#define cudaTextureObject_t GRD_TEXTURES unsigned long long
#define cudaSurfaceObject_t GRD_TEXTURES unsigned long long
#define tex1D GRD_TEXTURES tex1D
#define tex1Dfetch GRD_TEXTURES tex1Dfetch
#define tex2D GRD_TEXTURES tex2D
#define tex3D GRD_TEXTURES tex3D
#define surf1Dread GRD_TEXTURES surf1Dread
#define surf2Dread GRD_TEXTURES surf2Dread
#define surf3Dread GRD_TEXTURES surf3Dread
#define surf1Dwrite GRD_TEXTURES surf1Dwrite
#define surf2Dwrite GRD_TEXTURES surf2Dwrite
#define surf3Dwrite GRD_TEXTURES surf3Dwrite

#define __managed__ GRD_REFUSE(managed variables)
#define nvcuda GRD_REFUSE(wmma) nvcuda
#define __cluster_dims__(...) GRD_REFUSE(thread block clusters)
#define this_cluster GRD_REFUSE(thread block clusters) this_cluster
#define __cvta_generic_to_shared GRD_REFUSE(address space conversions) __cvta_generic_to_shared
