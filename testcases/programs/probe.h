#pragma once

// With -DPROBE a program calls a faulty routine after its unusual transfers, to show that checking is still alive.
#ifdef PROBE
#ifdef __cplusplus
extern "C"
#endif
    void
    probe(void);
#else
#define probe() ((void)0)
#endif
