find_package(nlohmann_json 3.10 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
add_library(ExampleCommon STATIC BytePairs.cpp CommandLine.cpp Files.cpp Pattern.cpp Tokenizer.cpp)
target_link_libraries(ExampleCommon PUBLIC tile::tile nlohmann_json::nlohmann_json
                                    PRIVATE PkgConfig::PCRE2)
