# Every outside library, found once. ./dev names the Debian package of each.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nng 1.5.2 CONFIG REQUIRED) # Its package refuses another major version.
# An mbedTLS that lies beside nng comes first, since its headers then hide the system's.
cmake_path(SET beside_nng NORMALIZE ${nng_DIR}/../..)
find_library(MBEDTLS mbedtls HINTS ${beside_nng} REQUIRED)
find_library(MBEDX509 mbedx509 HINTS ${beside_nng} REQUIRED)
find_library(MBEDCRYPTO mbedcrypto HINTS ${beside_nng} REQUIRED)
find_program(PROTOC protoc REQUIRED)
find_program(PROTOC_GEN_C protoc-gen-c REQUIRED)

pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0>=2.74)
pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3>=3.40)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(yajl REQUIRED IMPORTED_TARGET yajl)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.85)
pkg_check_modules(snappy REQUIRED IMPORTED_TARGET snappy)
pkg_check_modules(gnutls REQUIRED IMPORTED_TARGET gnutls)
pkg_check_modules(ncurses REQUIRED ncursesw) # Not its flags: _GNU_SOURCE covers them.
pkg_check_modules(edit REQUIRED IMPORTED_TARGET libedit)
if(BUILD_TESTING)
  pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
endif()
