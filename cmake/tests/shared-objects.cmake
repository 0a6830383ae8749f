# A Generic system has no shared objects, but a Hexagon DSP loads them.
set_property(GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS TRUE)
