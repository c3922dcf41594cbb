#define BONUS 0

int gain(int n);
