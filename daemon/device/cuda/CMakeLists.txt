if(TARGET cuda_headers)
    add_library(grd_cuda STATIC board.c capture.c checkpoint.c commands.c convoy.c crew.c describe.c
                                desk.c driver.c gpu.c lane.c lane_ends.c lane_graph.c lane_marks.c
                                lane_routine.c ledger.c peers.c pinned.c program.c rehearsal.c
                                slab.c staging.c timing.c worker.c)
    target_link_libraries(grd_cuda PRIVATE cuda_headers grd_compile ${CMAKE_DL_LIBS})
    grd_add_provider(grd_cuda cublas cuBLAS cublas_v2.h cublas.c)
    grd_add_provider(grd_cuda cudnn cuDNN cudnn.h cudnn.c cudnn_api.c cudnn_convolution.c)
    grd_add_provider(grd_cuda cusolver cuSOLVER cusolverDn.h cusolver.c)
    grd_add_provider(grd_cuda cusparse cuSPARSE cusparse.h cusparse.c)
else()
    add_library(grd_cuda STATIC absent.c)
endif()
target_link_libraries(grd_cuda PUBLIC grd_provider)
