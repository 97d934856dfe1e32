/* TracySystem.hpp: threads and the user, under the path that programs written for Tracy include. */
#ifndef FLIGHTREC_TRACY_SYSTEM_HPP
#define FLIGHTREC_TRACY_SYSTEM_HPP

#include "../flightrec_tracy_macros.h"

#include <stdlib.h>

namespace tracy
{

/* Static, because files built with and without TRACY_ENABLE may meet in one program. */
static inline void SetThreadName(const char *name)
{
    FLR_TRACY_EITHER_(___tracy_set_thread_name(name), static_cast<void>(name));
}

/* The hint orders threads in Tracy's window, and is not recorded. */
static inline void SetThreadNameWithHint(const char *name, int32_t /* group_hint */)
{
    SetThreadName(name);
}

static inline const char *GetEnvVar(const char *name)
{
    return getenv(name);
}

#ifdef TRACY_ENABLE
inline uint32_t GetThreadHandle()
{
    return flr_tracy_thread_id_();
}

inline const char *GetThreadName(uint32_t id)
{
    return flr_tracy_thread_name_(id);
}

inline const char *GetUserLogin()
{
    return flr_tracy_user_name_(0);
}

inline const char *GetUserFullName()
{
    return flr_tracy_user_name_(1);
}
#endif

} // namespace tracy

#endif
