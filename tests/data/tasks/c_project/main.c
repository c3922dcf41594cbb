#include <stdio.h>

#include "src/gain.h"

int main(void) {
    // EVOLVE-BLOCK-START
    int total = gain(2);
    // EVOLVE-BLOCK-END
    printf("%d\n", total);
    return 0;
}
