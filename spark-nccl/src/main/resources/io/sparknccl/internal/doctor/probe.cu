// Shows that NVRTC can compile for this GPU. It runs as one block.
extern "C" __global__ void squares(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }
