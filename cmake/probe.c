/* Names the compiler's target in an error, which needs neither a linker nor a C library. */
#if defined(__hexagon__)
#error vtcm-probe:hexagon
#elif !defined(__ARM_ARCH_PROFILE) || __ARM_ARCH_PROFILE != 'M'
#error vtcm-probe:other
#elif defined(__ARM_BIG_ENDIAN) || __ARM_ARCH < 7
#error vtcm-probe:unsupported
#elif __ARM_ARCH >= 8 && __ARM_ARCH_ISA_THUMB < 2
#error vtcm-probe:thumbv8m.base-none-eabi
#elif __ARM_ARCH >= 8 && defined(__ARM_PCS_VFP)
#error vtcm-probe:thumbv8m.main-none-eabihf
#elif __ARM_ARCH >= 8
#error vtcm-probe:thumbv8m.main-none-eabi
#elif defined(__ARM_PCS_VFP)
#error vtcm-probe:thumbv7em-none-eabihf
#elif defined(__ARM_FEATURE_DSP)
#error vtcm-probe:thumbv7em-none-eabi
#else
#error vtcm-probe:thumbv7m-none-eabi
#endif
