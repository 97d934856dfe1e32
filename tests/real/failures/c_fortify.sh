# sprintf overflows a buffer in make_key, and glibc aborts.
# names: buffer overflow detected[^.]* make_key
# misleads: ^(Deadlock|Killed|Stuck|No cause)|stack overflow
build_c -O2 -D_FORTIFY_SOURCE=2 <<'END'
#include <stdio.h>
__attribute__((noinline)) void make_key(char *name)
{
    char key[8];
    sprintf(key, "user:%s", name);
    puts(key);
}
int main(int count, char **words) { make_key(words[1]); return 0; }
END
fails ./app alexandra
