flr_add_test(text_test SOURCES text_test.c LIBRARIES flightrec_static)
flr_add_test(region_test SOURCES region_test.c LIBRARIES flightrec_static)
flr_add_test(decoder_test SOURCES decoder_test.c LIBRARIES test_support flightrec_static)
flr_add_test(memory_limits_test SOURCES memory_limits_test.c
             LIBRARIES test_support flightrec_static)
flr_add_test(packing_test SOURCES packing_test.c LIBRARIES flightrec_static)
flr_add_test(ties_test SOURCES ties_test.c LIBRARIES flightrec_static)
flr_add_test(merge_test SOURCES merge_test.c LIBRARIES flightrec_static)
flr_add_test(packer_test SOURCES packer_test.c LIBRARIES flightrec_static)
