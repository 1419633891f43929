/* A mutex that no forked child inherits in the locked state: fork waits until all are free.
 * A thread may hold one at a time. */
#pragma once

#include <pthread.h>

void dn_lock(pthread_mutex_t *mutex);
void dn_unlock(pthread_mutex_t *mutex);
