// The AMD half of libdemo.so. It is compiled twice, with -DUNIT=1 and -DUNIT=2, so that the
// library has two bundles. These first lines stand in for HIP's headers: no ROCm is needed.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(n) __attribute__((amdgpu_flat_work_group_size(1, n)))

struct dim3 {
    unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, void *);

__device__ inline void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ inline int global_thread() {
    return __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
           __builtin_amdgcn_workitem_id_x();
}

// The namespace differs from the CUDA half's, since both define host stubs in one library.
namespace demo::hip {

#if UNIT == 1

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = global_thread();
    if (i < n) y[i] = a * x[i] + y[i];
}

// Writes the sum of each work-group's 256 inputs.
__global__ void __launch_bounds__(256) reduce_sum(const float *input, float *sums, int n) {
    __shared__ float partial[256];
    int i = global_thread(), thread = __builtin_amdgcn_workitem_id_x();
    partial[thread] = i < n ? input[i] : 0.f;
    for (int stride = 128; stride > 0; stride /= 2) {
        __syncthreads();
        if (thread < stride) partial[thread] += partial[thread + stride];
    }
    if (thread == 0) sums[__builtin_amdgcn_workgroup_id_x()] = partial[0];
}

__constant__ float blur_weights[5] = {.0625f, .25f, .375f, .25f, .0625f};

__global__ void gaussian_blur(const float *input, float *output, int n) {
    int i = global_thread();
    if (i < 2 || i >= n - 2) return;
    float sum = 0.f;
    for (int tap = 0; tap < 5; ++tap) sum += blur_weights[tap] * input[i + tap - 2];
    output[i] = sum;
}

// Each work-item keeps a ring of 64 cells in registers, but is allowed fewer: the rest spill.
__global__ __attribute__((amdgpu_num_vgpr(24))) void heat_stencil(float *cells, float rate,
                                                                  int steps) {
    constexpr int CELLS = 64;
    float ring[CELLS];
    float *mine = cells + global_thread() * CELLS;
#pragma unroll
    for (int i = 0; i < CELLS; ++i) ring[i] = mine[i];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < CELLS; ++i) ring[i] += rate * (ring[(i + 1) % CELLS] - ring[i]);
    }
#pragma unroll
    for (int i = 0; i < CELLS; ++i) mine[i] = ring[i];
}

#else

// C = A * B for square matrices whose side is a multiple of TILE.
template <typename T, int TILE>
__global__ void __launch_bounds__(TILE * TILE) tiled_matmul(const T *a, const T *b, T *c, int n) {
    __shared__ T a_tile[TILE][TILE];
    __shared__ T b_tile[TILE][TILE];
    int x = __builtin_amdgcn_workitem_id_x(), y = __builtin_amdgcn_workitem_id_y();
    int row = __builtin_amdgcn_workgroup_id_y() * TILE + y;
    int column = __builtin_amdgcn_workgroup_id_x() * TILE + x;
    T sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

template __global__ void tiled_matmul<float, 16>(const float *, const float *, float *, int);
template __global__ void tiled_matmul<float, 32>(const float *, const float *, float *, int);
template __global__ void tiled_matmul<double, 16>(const double *, const double *, double *, int);

#endif

}  // namespace demo::hip
