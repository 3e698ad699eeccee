// The commonly used constants of the toolkit's header of this name.
#pragma once

#define CUDART_INF HUGE_VAL
#define CUDART_INF_F HUGE_VALF
#define CUDART_NAN __builtin_nan("")
#define CUDART_NAN_F NAN
#define CUDART_PI (::grd_cpu::pi)
#define CUDART_PI_F float(CUDART_PI)
#define CUDART_MAX_NORMAL_F __FLT_MAX__
#define CUDART_MIN_DENORM_F __FLT_DENORM_MIN__
