/* format.h: the version of the region's layout, which is counted apart from that of dumps.
 *
 * Format 2 has rings of 8K, and a buffer that grows again after it was cut short. A region of
 * format 1 is one that uses neither, and so is read by the same code. */
#ifndef FLR_REGION_FORMAT_H
#define FLR_REGION_FORMAT_H

#define FLR_REGION_FORMAT_VERSION 2

#endif
