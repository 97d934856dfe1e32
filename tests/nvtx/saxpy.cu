// saxpy.cu: times two kernels as GPU zones. With no GPU, the dump says why it has none.
#include <flightrec_cuda.h>

__global__ void saxpy(float a, const float *x, float *y)
{
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    y[index] += a * x[index];
}

template <unsigned Blocks, unsigned Threads> void launch(flr_cuda_timer *timer, float *x)
{
    FLR_CUDA_ZONE(timer, "saxpy");
    saxpy<<<Blocks, Threads, 0, cudaStreamPerThread>>>(2, x, x + Blocks * Threads);
}

int main()
{
    const unsigned blocks = 4096, threads = 256;
    flr_start(nullptr);
    flr_cuda_timer *timer = flr_cuda_create(cudaStreamPerThread, "compute", 0);
    float *x = nullptr;
    if (cudaMalloc(&x, 2 * blocks * threads * sizeof *x) == cudaSuccess) {
        for (int step = 0; step < 2; step++) {
            launch<blocks, threads>(timer, x);
        }
    }
    flr_cuda_finish(timer);
    cudaFree(x);
    return flr_dump("saxpy.jsonl");
}
