/* TracyC.h: for programs that have Tracy's folder public/tracy on their include path. */
#include "tracy/TracyC.h"
