/* cuda_test.c: flightrec_cuda.h against a mock CUDA runtime, and built with the real one. */
#include "flightrec_cuda.h"
#include "tests/support/dump.h"

#include <string.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define HOUR (3600 * SECOND)
#define UNTIMED "main: untimed GPU zones"
#define HEADERS " -I'" FLR_SOURCE_DIR "/runtime/include' "

static struct mock_stream stream;

/* Each kernel's true start goes in `shared`, after their count. */
static void run_kernel(flr_cuda_timer *timer, int64_t duration_ns)
{
    FLR_CUDA_ZONE(timer, "kernel");
    shared[++shared[0]] = (uint64_t)mock_launch(&stream, duration_ns);
}

static flr_cuda_timer *start_timer(uint32_t zones)
{
    start_recording();
    flr_cuda_timer *timer = flr_cuda_create(&stream, "main", zones);
    REQUIRE(timer != NULL);
    mock_cuda.waits = 0;
    return timer;
}

static void finish(flr_cuda_timer *timer)
{
    cudaError_t error = mock_cuda.last_error;
    REQUIRE(mock_cuda.waits == 0);
    flr_cuda_finish(timer);
    REQUIRE(mock_cuda.objects == 0 && mock_cuda.last_error == error);
    REQUIRE(!mock_cuda.capture_spoiled && mock_cuda.mode == cudaStreamCaptureModeGlobal);
}

static void record(void (*program)(void))
{
    host_run(program, "EXIT_DUMP=out.jsonl");
    load_dump("out.jsonl");
}

static int64_t shown(const char *label, const char *key)
{
    const char *number = command(0,
                                 "flightrec show gpu out.jsonl --format jsonl |"
                                 "sed -n '/\"label\":\"%s\"/s/.*\"%s\":\\([0-9]*\\).*/\\1/p'",
                                 label, key);
    assert_string_not_equal(number, "");
    return strtoll(number, NULL, 10);
}

static void assert_near(int64_t found, int64_t expected, int64_t tolerance)
{
    if (llabs(found - expected) > tolerance) {
        fail_msg("%ld is not within %ld of %ld", found, tolerance, expected);
    }
}

static int64_t gpu_time_of(const struct row *edge)
{
    uint64_t query = number_at(edge, "/gpu_query");
    for (const struct row *row = edge; row < dump.rows + dump.count; row++) {
        if (is_kind(row, "gpu.time") && number_at(row, "/gpu_query") == query) {
            return (int64_t)number_at(row, "/gpu_time");
        }
    }
    fail_msg("query %lu has no time", query);
    return 0;
}

static void assert_kernels_start_within(int64_t tolerance_ns)
{
    size_t count = 0;
    FOR_EACH_ROW (row) {
        if (is_kind(row, "gpu.zone.begin") && strcmp(row->name, "kernel") == 0) {
            assert_near(gpu_time_of(row), (int64_t)shared[++count], tolerance_ns);
        }
    }
    assert_int_equal(count, shared[0]);
}

static void overlap_two_streams(void)
{
    struct mock_stream other = {0};
    flr_cuda_timer *copies = start_timer(0);
    flr_cuda_timer *timer = flr_cuda_create(&other, "other", 0);
    mock_cuda.waits = 0;
    FLR_CUDA_ZONE_BEGIN(copies, "step");
    FLR_CUDA_ZONE_BEGIN(timer, "beside");
    run_kernel(copies, 3 * MILLISECOND);
    run_kernel(copies, 4 * MILLISECOND);
    mock_launch(&other, 20 * MILLISECOND);
    flr_cuda_zone_end(copies);
    flr_cuda_zone_end(copies); /* a stray one */
    mock_cuda.now_ns += 8 * MILLISECOND;
    flr_cuda_collect(copies);
    REQUIRE(mock_cuda.waits == 0 && flr_dump("early.jsonl") == 0);
    flr_cuda_finish(copies);
    mock_cuda.waits = 0;
    finish(timer);
}

TEST(test_zones_nest_within_a_stream_and_overlap_across_streams_without_a_wait)
{
    record(overlap_two_streams);
    assert_near(shown("step", "gpu_ns"), 7 * MILLISECOND, 10);
    assert_near(shown("kernel", "gpu_max_ns"), 4 * MILLISECOND, 10);
    assert_near(shown("beside", "gpu_ns"), 20 * MILLISECOND, 10);
    assert_kernels_start_within(10);
    load_dump("early.jsonl");
    assert_int_equal(count_rows("gpu.time", NULL), 6);
}

static int64_t drift_ppm;

static void run_for_hours(void)
{
    flr_cuda_timer *timer = start_timer(4);
    mock_cuda.drift_ppm = drift_ppm;
    FLR_CUDA_ZONE_BEGIN(timer, "whole run");
    for (int warm_up = 0; warm_up < 3; warm_up++) {
        mock_cuda.now_ns += SECOND;
        FLR_CUDA_ZONE(timer, "warm up");
    }
    for (int step = 0; step < 300; step++) {
        mock_cuda.now_ns += step % 50 == 49 ? 2 * HOUR + 777 : 300 * MILLISECOND + 333;
        run_kernel(timer, 10 * MICROSECOND);
    }
    flr_cuda_zone_end(timer);
    REQUIRE(flr_cuda_untimed(timer) == 0);
    finish(timer);
}

TEST(test_after_hours_on_a_drifting_clock_short_zones_keep_their_length_and_place)
{
    for (drift_ppm = -50; drift_ppm <= 50; drift_ppm += 50) {
        shared[0] = 0;
        record(run_for_hours);
        assert_int_equal(shown("kernel", "completed_zones"), 300);
        assert_near(shown("kernel", "gpu_min_ns"), 10 * MICROSECOND, 10);
        assert_near(shown("kernel", "gpu_max_ns"), 10 * MICROSECOND, 10);
        assert_kernels_start_within(70 * MICROSECOND); /* the drift between two probes */
    }
}

static void hold_up_a_probe(void)
{
    flr_cuda_timer *timer = start_timer(0);
    for (int step = 0; step < 20; step++) {
        mock_cuda.side_delay_ns = step == 5 ? 400 * MILLISECOND : 0;
        mock_cuda.now_ns += SECOND;
        run_kernel(timer, MILLISECOND);
    }
    finish(timer);
}

TEST(test_a_probe_that_is_held_up_barely_moves_the_clock)
{
    record(hold_up_a_probe);
    assert_kernels_start_within(201 * MICROSECOND);
}

static void outrun_the_gpu(void)
{
    flr_cuda_timer *timer = start_timer(4);
    int objects = mock_cuda.objects;
    mock_launch(&stream, MILLISECOND);
    FLR_CUDA_ZONE_BEGIN(timer, "step");
    for (int kernel = 0; kernel < 10; kernel++) {
        run_kernel(timer, MILLISECOND);
    }
    flr_cuda_zone_end(timer);
    mock_cuda.now_ns += SECOND;
    run_kernel(timer, MILLISECOND);
    REQUIRE(flr_cuda_untimed(timer) == 7 && mock_cuda.objects == objects);
    finish(timer);
}

TEST(test_zones_that_do_not_fit_are_counted_and_said_and_the_outer_zone_still_ends)
{
    record(outrun_the_gpu);
    assert_int_equal(shown("kernel", "completed_zones"), 4);
    assert_near(shown("step", "gpu_ns"), 10 * MILLISECOND, 10);
    assert_int_equal(count_rows("plot", UNTIMED), 7);
    only_row("message", UNTIMED ": too many zones are waiting for the GPU");
}

static void capture_a_graph(void)
{
    struct mock_stream other = {0};
    flr_cuda_timer *timer = start_timer(0);
    flr_cuda_timer *legacy = flr_cuda_create(NULL, "legacy", 0);
    run_kernel(timer, MILLISECOND);
    FLR_CUDA_ZONE_BEGIN(timer, "ends in the capture");
    mock_cuda.now_ns += 2 * SECOND;
    stream.capturing = mock_cuda.capture_under_way = true;
    run_kernel(timer, 0);
    flr_cuda_zone_end(timer);
    flr_cuda_timer *beside = flr_cuda_create(&other, "other", 0);
    {
        FLR_CUDA_ZONE(legacy, "legacy");
        FLR_CUDA_ZONE(beside, "beside");
    }
    REQUIRE(flr_cuda_untimed(timer) == 2 && flr_cuda_untimed(legacy) == 1);
    flr_cuda_finish(beside);
    flr_cuda_finish(legacy);
    stream.capturing = mock_cuda.capture_under_way = false;
    run_kernel(timer, MILLISECOND);
    REQUIRE(mock_cuda.last_error == cudaSuccess);
    mock_cuda.waits = 0;
    finish(timer);
}

TEST(test_a_capture_is_left_alone_and_other_streams_go_on)
{
    record(capture_a_graph);
    assert_int_equal(shown("kernel", "completed_zones"), 2);
    assert_int_equal(shown("beside", "completed_zones"), 1);
    assert_int_equal(shown("ends in the capture", "completed_zones"), 0);
    only_row("message", UNTIMED ": the stream is being captured");
}

static void fail_a_launch(void)
{
    flr_cuda_timer *timer = start_timer(0);
    run_kernel(timer, MILLISECOND);
    FLR_CUDA_ZONE_BEGIN(timer, "failed");
    mock_cuda.last_error = cudaErrorInvalidValue;
    flr_cuda_zone_end(timer);
    run_kernel(timer, MILLISECOND);
    flr_cuda_collect(timer);
    REQUIRE(flr_cuda_create(&stream, "late", 0) == NULL);
    REQUIRE(cudaGetLastError() == cudaErrorInvalidValue && flr_cuda_untimed(timer) == 2);
    mock_cuda.now_ns += 2 * SECOND;
    mock_cuda.side_delay_ns = HOUR;
    run_kernel(timer, MILLISECOND);
    mock_cuda.last_error = cudaErrorInvalidValue;
    finish(timer);
}

TEST(test_the_hosts_last_error_is_kept_and_timing_resumes_once_it_is_taken)
{
    record(fail_a_launch);
    assert_int_equal(shown("kernel", "completed_zones"), 2);
    only_row("message", UNTIMED ": a CUDA error is waiting for cudaGetLastError");
}

static void fault_in_a_kernel(void)
{
    flr_cuda_timer *timer = start_timer(0);
    run_kernel(timer, MILLISECOND);
    mock_cuda.fault = cudaErrorIllegalAddress;
    flr_cuda_collect(timer);
    REQUIRE(cudaPeekAtLastError() == cudaErrorIllegalAddress);
    finish(timer);
}

TEST(test_a_kernels_fault_is_left_for_the_host_and_its_zone_is_not_completed)
{
    record(fault_in_a_kernel);
    assert_int_equal(shown("kernel", "completed_zones"), 0);
    only_row("message", UNTIMED ": the GPU failed before they ended");
}

static void fail_to_set_up(void)
{
    start_recording();
    for (mock_cuda.object_limit = 1; mock_cuda.object_limit < 7; mock_cuda.object_limit++) {
        REQUIRE(flr_cuda_create(&stream, "small", 2) == NULL && mock_cuda.objects == 0);
    }
    mock_cuda.fault = cudaErrorNoDevice;
    flr_cuda_timer *timer = flr_cuda_create(&stream, "main", 0);
    run_kernel(timer, MILLISECOND);
    flr_cuda_collect(timer);
    REQUIRE(!timer && flr_cuda_untimed(timer) == 0 && mock_cuda.last_error == cudaSuccess);
    finish(timer);
}

TEST(test_with_no_device_or_no_memory_there_is_no_timer_and_the_dump_says_why)
{
    record(fail_to_set_up);
    only_row("message", "main: no GPU zones: no device");
    assert_int_equal(count_rows("gpu.context", NULL) + count_rows("gpu.zone.begin", NULL), 0);
}

static void start_late(void)
{
    flr_cuda_timer *timer = flr_cuda_create(&stream, "main", 0);
    mock_cuda.waits = mock_cuda.records = 0;
    run_kernel(timer, MILLISECOND);
    REQUIRE(mock_cuda.records == 0 && flr_cuda_untimed(timer) == 0);
    start_recording();
    run_kernel(timer, 2 * MILLISECOND);
    finish(timer);
}

TEST(test_a_timer_leaves_the_stream_alone_until_recording_starts)
{
    record(start_late);
    assert_near(shown("kernel", "gpu_ns"), 2 * MILLISECOND, 10);
}

static void build_user(const char *options)
{
    static const char *const compilers[] = {"cc -std=c11", "c++ -std=c++17 -x c++"};
    for (size_t index = 0; index < COUNT_OF(compilers); index++) {
        command(0,
                "echo '#include <flightrec_cuda.h>\n"
                "int main(void) { flr_cuda_timer *t = flr_cuda_create(0, \"t\", 0);"
                "{ FLR_CUDA_ZONE(t, \"a\"); FLR_CUDA_ZONE_BEGIN(t, \"b\"); flr_cuda_zone_end(t); }"
                "flr_cuda_collect(t); int n = (int)flr_cuda_untimed(t); flr_cuda_finish(t); return "
                "n; }'"
                ">user.c && %s -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror" HEADERS
                "user.c -o user %s && ./user",
                compilers[index], options);
    }
}

TEST(test_with_flr_disable_neither_cuda_nor_flightrec_is_needed)
{
    build_user("-DFLR_DISABLE");
}

TEST(test_the_header_and_the_example_build_and_run_with_the_real_toolkit)
{
    SKIP_IF_SANITIZED("nvcc would not link against a sanitized library");
    if (strlen(CUDA_DIR) == 0) {
        SKIP("nvcc is not installed");
    }
    build_user("-DFLR_OPTIONAL -isystem '" CUDA_DIR "/include' -L'" CUDA_DIR
               "/lib64' -Wl,-rpath,'" CUDA_DIR "/lib64' -lcudart");
    assert_string_equal(
        command(0, "'" CUDA_DIR "/bin/nvcc' -Wno-deprecated-gpu-targets" HEADERS "'" FLR_SOURCE_DIR
                   "/tests/nvtx/saxpy.cu' -o saxpy -L'" FLR_BIN_DIR "/../lib' -lflightrec"),
        "");
    command(0, "LD_LIBRARY_PATH='" FLR_BIN_DIR "/../lib':$LD_LIBRARY_PATH ./saxpy");
    load_dump("saxpy.jsonl");
    if (count_rows("gpu.context", NULL) == 0) {
        assert_has(only_row("message", NULL)->text, "compute: no GPU zones: ");
    } else {
        assert_int_equal(count_rows("gpu.time", NULL), 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_zones_nest_within_a_stream_and_overlap_across_streams_without_a_wait),
        HOST_TEST(test_after_hours_on_a_drifting_clock_short_zones_keep_their_length_and_place),
        HOST_TEST(test_a_probe_that_is_held_up_barely_moves_the_clock),
        HOST_TEST(test_zones_that_do_not_fit_are_counted_and_said_and_the_outer_zone_still_ends),
        HOST_TEST(test_a_capture_is_left_alone_and_other_streams_go_on),
        HOST_TEST(test_the_hosts_last_error_is_kept_and_timing_resumes_once_it_is_taken),
        HOST_TEST(test_a_kernels_fault_is_left_for_the_host_and_its_zone_is_not_completed),
        HOST_TEST(test_with_no_device_or_no_memory_there_is_no_timer_and_the_dump_says_why),
        HOST_TEST(test_a_timer_leaves_the_stream_alone_until_recording_starts),
        HOST_TEST(test_with_flr_disable_neither_cuda_nor_flightrec_is_needed),
        HOST_TEST(test_the_header_and_the_example_build_and_run_with_the_real_toolkit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
