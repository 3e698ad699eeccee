// As in C, each inclusion looks at NDEBUG again.
#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) \
    ((__VA_ARGS__)  \
         ? (void)0  \
         : ::grd_cpu::fault("assertion `%s` failed at %s:%d", #__VA_ARGS__, __FILE__, __LINE__))
#endif
