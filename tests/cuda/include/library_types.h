#pragma once

enum cudaDataType { CUDA_R_32F, CUDA_R_16F = 2 };
enum libraryPropertyType { MAJOR_VERSION };
