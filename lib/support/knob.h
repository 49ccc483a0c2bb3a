#pragma once
#include <cstdlib>
#define K(name, value) ([] { static const double v = getenv(#name) ? atof(getenv(#name)) : (value); return v; }())
