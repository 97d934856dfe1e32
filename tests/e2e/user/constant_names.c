/* constant_names.c: constant names, as C and as C++. The program prints the name of each site. */
#include <flightrec.h>

#include <stdio.h>

#define SHOW(text) (puts(FLR_SITE_(text)->name))

extern const char defined_later[];
static const char array[] = "array";
static const char *const pointer = "pointer";

#ifdef __cplusplus
extern const char *const pointer_defined_later;
static const char *const table[] = {"first", "table"};
static const char *const pointer_to_array = array;
constexpr const char *constant = "constexpr";

struct Traits {
    static constexpr const char *member = "member";
    static constexpr const char *name()
    {
        return "function";
    }
};

template <class Type, const char *Text> static void in_template()
{
    SHOW(Type::member);
    SHOW(Type::name());
    SHOW(Text);
    SHOW(__func__);
    FLR_ZONE(__PRETTY_FUNCTION__);
    [] { SHOW(Type::name()); }();
}

inline void in_inline_function()
{
    constexpr const char *local = "local";
    constexpr const char *own_name = __func__;
    const char *const plain = "plain";
    SHOW(own_name);
    SHOW(plain);
    [] { SHOW(local); }();
    [&] { SHOW(__func__); }();
#if __cplusplus >= 201402L
    [](auto) { SHOW(local); }(0);
#endif
}

static void only_in_cplusplus()
{
    SHOW(pointer_defined_later);
    SHOW(table[1]);
    SHOW(pointer_to_array);
    SHOW(constant);
    FLR_ZONE(nullptr);
    in_template<Traits, array>();
    in_inline_function();
}

const char *const pointer_defined_later = "later pointer";
#endif

int main(void)
{
    SHOW("two "
         "literals");
    SHOW(&"a/suffix"[2]);
    SHOW(sizeof(int) > 1 ? "chosen" : "other");
    SHOW(__func__);
    SHOW(array);
    SHOW(pointer);
    SHOW(defined_later);
    FLR_ZONE(NULL);
#ifdef __cplusplus
    only_in_cplusplus();
#endif
    return 0;
}

const char defined_later[] = "later array";
