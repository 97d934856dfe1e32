/* Tracy.hpp: for programs that have Tracy's folder public/tracy on their include path. */
#include "tracy/Tracy.hpp"
