// Huffman coding: trees built with a pairing heap, then used to encode and decode a text.
// sizes: check 4, full 6000
#include "runtime.h"

enum { Letters = 40, Length = 300 };

@interface Code : NSObject {
@public
  long weight, letter;
  Code *zero, *one;
}
@end
@implementation Code
@end

@interface Heap : NSObject {
@public
  Code *top;
  Heap *child, *sibling;
}
@end
@implementation Heap
@end

static Heap *meld(Heap *a, Heap *b) {
  if (!a) return b;
  if (!b) return a;
  Heap *upper = a->top->weight <= b->top->weight ? a : b;
  Heap *lower = upper == a ? b : a;
  lower->sibling = upper->child;
  upper->child = lower;
  return upper;
}

static Heap *meld_pairs(Heap *first) {
  if (!first || !first->sibling) return first;
  Heap *second = first->sibling, *rest = second->sibling;
  first->sibling = second->sibling = nil;
  return meld(meld(first, second), meld_pairs(rest));
}

static Heap *add(Heap *heap, long weight, long letter, Code *zero, Code *one) {
  Code *code = [Code new];
  code->weight = weight;
  code->letter = letter;
  code->zero = zero;
  code->one = one;
  Heap *single = [Heap new];
  single->top = code;
  return meld(heap, single);
}

Code *build(const long *counts) {
  Heap *heap = nil;
  for (long letter = 0; letter < Letters; letter++) heap = add(heap, counts[letter] + 1, letter, nil, nil);
  while (heap->child) {
    Code *first = heap->top;
    heap = meld_pairs(heap->child);
    Code *second = heap->top;
    heap = add(meld_pairs(heap->child), first->weight + second->weight, -1, first, second);
  }
  return heap->top;
}

// A path has a leading 1 before its bits.
static void find_paths(Code *code, unsigned long path, unsigned long *paths) {
  if (code->letter >= 0) {
    paths[code->letter] = path;
    return;
  }
  find_paths(code->zero, path * 2, paths);
  find_paths(code->one, path * 2 + 1, paths);
}

long decode(Code *root, unsigned long path) {
  Code *at = root;
  for (int bit = 62 - __builtin_clzl(path); bit >= 0; bit--) at = path >> bit & 1 ? at->one : at->zero;
  return at->letter;
}

int main(int argc, char **argv) {
  unsigned long seed = 3, checksum = 0;
  for (long round = size_argument(argc, argv); round > 0; round--) {
    @autoreleasepool {
      long text[Length], counts[Letters] = {0};
      unsigned long paths[Letters];
      for (long i = 0; i < Length; i++) counts[text[i] = next_random(&seed, 1 + next_random(&seed, Letters))]++;
      Code *root = build(counts);
      find_paths(root, 1, paths);
      for (long i = 0; i < Length; i++) checksum = mix(checksum, decode(root, paths[text[i]]));
    }
  }
  printf("%lu\n", checksum);
}
