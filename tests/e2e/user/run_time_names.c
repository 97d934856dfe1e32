/* run_time_names.c: names that are not constant, as C and as C++. Each line that is marked has to
 * give an error, and no other. */
#include <flightrec_cuda.h>
#include <flightrec_pthread.h>

static char buffer[16] = "at first";
static const char *variable = "at first";
static const char *const table[] = {"a1", "a2"};
const char *make_name(void);

void each_macro(const char *name, pthread_mutex_t *mutex, flr_cuda_timer *timer, int index)
{
    FLR_ZONE(name);                                /* refused */
    FLR_ZONE_AS(zone, name);                       /* refused */
    FLR_ZONE_BEGIN(name);                          /* refused */
    FLR_LOCK_ANNOUNCE(name);                       /* refused */
    FLR_SHARED_LOCK_ANNOUNCE(name);                /* refused */
    FLR_MUTEX_ANNOUNCE(mutex, name);               /* refused */
    FLR_RWLOCK_ANNOUNCE(mutex, name);              /* refused */
    FLR_GPU_ZONE_BEGIN(1, name, FLR_AUTO_QUERY);   /* refused */
    FLR_CUDA_ZONE(timer, name);                    /* refused */
    FLR_CUDA_ZONE_BEGIN(timer, name);              /* refused */
    FLR_LOG("from a place in the format" + index); /* refused */
    FLR_ZONE("a constant");
}

void each_name(const char *const parameter, int index)
{
    const char on_the_stack[] = "gone by the next call";
    FLR_ZONE(parameter);           /* refused */
    FLR_ZONE(on_the_stack);        /* refused */
    FLR_ZONE(buffer);              /* refused */
    FLR_ZONE(&buffer[1]);          /* refused */
    FLR_ZONE(variable);            /* refused */
    FLR_ZONE(table[index]);        /* refused */
    FLR_ZONE(index ? "a1" : "a2"); /* refused */
    FLR_ZONE(make_name());         /* refused */
}

#ifdef __cplusplus
struct Text {
    const char *c_str() const;
    const char fixed[8];

    void in_member() const
    {
        FLR_ZONE(fixed); /* refused */
    }
};

template <size_t Size> void in_template(const char (&name)[Size])
{
    FLR_ZONE(name); /* refused */
}

inline void in_inline_function(const char *name)
{
    FLR_ZONE(name); /* refused */
}

void only_in_cplusplus(const Text &route, const char *name)
{
    FLR_ZONE(route.c_str());                     /* refused */
    FLR_ZONE(static_cast<const char *>(buffer)); /* refused */
    [=] { FLR_ZONE(name); }();                   /* refused */
    in_template("one");
    in_inline_function("one");
}
#endif
