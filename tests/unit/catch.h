// Catch2, whether it is version 2 (Debian) or 3 (conda-forge).
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#else
#define CATCH_CONFIG_DISABLE_MATCHERS
#include <catch2/catch.hpp>
#endif
