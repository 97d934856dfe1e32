add_library(flr_vocabulary OBJECT vocabulary.c)
