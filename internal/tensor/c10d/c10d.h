// libtorch's key-value stores and process groups. Tensors are gotch's handles: a torch::Tensor*.
// A function that returns char* returns null, or an error message that the caller frees.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fovea_store fovea_store;
typedef struct fovea_backend fovea_backend;
typedef enum { FOVEA_SUM, FOVEA_SUM_SCATTER, FOVEA_GATHER } fovea_collective;

char* fovea_open_store(const char* host, int port, int socket, fovea_store** store);
char* fovea_exchange(fovea_store* store, int rank, int size, const void* value, size_t length, char** values);
void fovea_close_store(fovea_store* store);

bool fovea_has_backend(int gpu);
char* fovea_connect(fovea_store* store, const char* prefix, int rank, int size, int gpu, fovea_backend** backend);
char* fovea_collect(fovea_backend* backend, fovea_collective collective, void* output, void* input);
void fovea_abort(fovea_backend* backend);
void fovea_close_backend(fovea_backend* backend);

#ifdef __cplusplus
}
#endif
