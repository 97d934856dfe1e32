
if(FLR_BUILD_ANALYZER)
  add_subdirectory(analyzer)
endif()
