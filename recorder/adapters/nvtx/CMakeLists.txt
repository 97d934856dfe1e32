find_path(FLR_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
  PATHS /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include targets/sbsa-linux/include
  DOC "The folder that holds nvtx3/")
if(NOT FLR_NVTX_INCLUDE_DIR)
  message(STATUS "No nvtx3 headers, so libflightrec-nvtx is not built; set CUDA_HOME to find them")
  return()
endif()

flr_add_adapter(nvtx extension.c injection.c names.c payloads.c ranges.c schemas.c)
target_include_directories(flightrec_nvtx SYSTEM PRIVATE ${FLR_NVTX_INCLUDE_DIR})
target_compile_definitions(flightrec_nvtx PRIVATE NVTX_NO_IMPL)
target_link_libraries(flightrec_nvtx PRIVATE flr_capture)
