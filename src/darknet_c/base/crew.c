#include "base/crew.h"

dn_status dn_crew_agree(const dn_crew *crew, dn_status status, dn_error *err)
{
    float failures = status != DN_OK;
    dn_crew_sum(crew, &failures, 1);
    for (int rank = 0; failures && rank < crew->size; rank++) {
        float told[1 + sizeof err->message] = {0};
        if (rank == crew->rank && status != DN_OK) {
            told[0] = (float)status;
            for (int i = 0; err->message[i]; i++)
                told[1 + i] = (unsigned char)err->message[i];
        }
        dn_crew_sum(crew, told, DN_COUNT(told));
        if (told[0] && rank != crew->rank) {
            *err = (dn_error){.status = (dn_status)told[0]};
            for (size_t i = 0; i < sizeof err->message; i++)
                err->message[i] = (char)(int)told[1 + i];
        }
        if (told[0])
            return err->status;
    }
    return status;
}
