/* descriptors.h: keeps a background thread's files apart from the host's. A host may close every
 * descriptor and reuse the numbers at any time, and we would then write into its files. */
#ifndef FLR_HOST_DESCRIPTORS_H
#define FLR_HOST_DESCRIPTORS_H

/* Gives the calling thread a table of its own, with only stderr in it. Needs Linux 5.9, and without
 * that does nothing. */
void flr_part_from_host_descriptors(void);

#endif
