pkg_check_modules(TEST_JSON REQUIRED IMPORTED_TARGET json-c)

add_library(test_support STATIC dump.c host.c)
target_link_libraries(test_support PUBLIC PkgConfig::CMOCKA PkgConfig::TEST_JSON Threads::Threads)
target_compile_definitions(test_support PRIVATE FLR_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(test_support flightrec_command)
