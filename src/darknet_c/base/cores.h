#pragma once

/* The cores that this process may use: its affinity mask, cut to the container's CPU quota. */
int dn_available_cores(void);
