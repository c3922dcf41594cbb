#include "gain.h"

int gain(int n) {
    return n + BONUS;
}
