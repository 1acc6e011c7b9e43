add_executable(PolynomialTest PolynomialTest.cpp)
target_link_libraries(PolynomialTest PRIVATE GTest::gtest_main)
add_test(NAME PolynomialTest COMMAND PolynomialTest)
