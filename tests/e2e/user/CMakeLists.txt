# A user's project, built against an installed flightrec by install_test.
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(flightrec 0.1 REQUIRED)

add_executable(with_shared whole_api.c)
target_link_libraries(with_shared PRIVATE flightrec::flightrec)
add_executable(with_static whole_api.c)
target_link_libraries(with_static PRIVATE flightrec::flightrec_static)
