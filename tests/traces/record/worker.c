// A worker for record.py on glibc's malloc, with blocks of mixed sizes so that the heap fragments.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct block {
    struct block* next;
};

// About 1 KiB on average.
static struct block* push(struct block* list) {
    const size_t size = 64 + (size_t)(random() % 1900);
    struct block* block = malloc(size);
    if (!block) abort();
    memset(block, 1, size);
    block->next = list;
    return block;
}

static struct block* pop(struct block* list) {
    struct block* next = list->next;
    free(list);
    return next;
}

int main(void) {
    struct block* kept = NULL;
    struct block* held = NULL;
    long holding = 0, keep, hold, churn;
    while (scanf("%ld %ld %ld", &keep, &hold, &churn) == 3) {
        struct block* garbage = NULL;
        for (; churn > 0; churn--) garbage = push(garbage);
        for (; keep > 0; keep--) kept = push(kept);
        for (; holding < hold; holding++) held = push(held);
        for (; holding > hold; holding--) held = pop(held);
        while (garbage) garbage = pop(garbage);
    }
}
