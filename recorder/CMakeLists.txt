add_library(flr_capture STATIC $<TARGET_OBJECTS:flr_vocabulary>)
