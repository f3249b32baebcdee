# cmake -S examples -B example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build example
cmake_minimum_required(VERSION 4.4)
project(ring C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(LUGGER REQUIRED IMPORTED_TARGET lugger)

add_executable(ring ring.c)
target_compile_features(ring PRIVATE c_std_23)
target_link_libraries(ring PRIVATE PkgConfig::LUGGER)
