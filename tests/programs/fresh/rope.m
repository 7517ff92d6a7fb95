// A text editor's buffer as an immutable rope, with an undo stack.
// sizes: check 150, full 60000
#include "runtime.h"

@interface Rope : NSObject {
@public
  Rope *left, *right;
  long length, first, depth;
}
@end
@implementation Rope
@end

@interface Version : NSObject
@property(nonatomic, strong) Rope *text;
@property(nonatomic, strong) Version *previous;
@end
@implementation Version
@end

// A leaf stands for a run of consecutive characters.
static Rope *leaf(long first, long length) {
  if (length == 0) return nil;
  Rope *rope = [[Rope alloc] init];
  rope->first = first;
  rope->length = length;
  return rope;
}

static long length_of(Rope *rope) { return rope ? rope->length : 0; }

static Rope *join(Rope *left, Rope *right) {
  if (!left) return right;
  if (!right) return left;
  Rope *rope = [[Rope alloc] init];
  rope->left = left;
  rope->right = right;
  rope->length = left->length + right->length;
  rope->depth = 1 + (left->depth > right->depth ? left->depth : right->depth);
  return rope;
}

Rope *slice(Rope *rope, long start, long end) {
  if (!rope || start >= end || end <= 0 || start >= rope->length) return nil;
  if (start <= 0 && end >= rope->length) return rope;
  if (!rope->left) {
    long from = start < 0 ? 0 : start, to = end > rope->length ? rope->length : end;
    return leaf(rope->first + from, to - from);
  }
  long middle = rope->left->length;
  return join(slice(rope->left, start, end), slice(rope->right, start - middle, end - middle));
}

long character_at(Rope *rope, long index) {
  if (!rope->left) return rope->first + index;
  long middle = rope->left->length;
  return index < middle ? character_at(rope->left, index) : character_at(rope->right, index - middle);
}

static Rope *replace(Rope *text, long start, long end, Rope *insertion) {
  return join(join(slice(text, 0, start), insertion), slice(text, end, length_of(text)));
}

int main(int argc, char **argv) {
  long size = size_argument(argc, argv);
  unsigned long seed = 11, checksum = 0;
  Version *current = nil;
  for (long step = 0; step < size; step++) {
    @autoreleasepool {
      if (step % 50 == 0) {
        current = [Version new];
        current.text = leaf(0, 5000);
      } else if (current.previous && next_random(&seed, 5) == 0) {
        current = current.previous;
      } else {
        long start = next_random(&seed, length_of(current.text));
        Version *next = [Version new];
        next.text = replace(current.text, start, start + next_random(&seed, 9), leaf(step, 1 + step % 12));
        next.previous = current;
        current = next;
      }
      Rope *text = current.text;
      for (int i = 0; i < 8; i++) checksum = mix(checksum, character_at(text, next_random(&seed, text->length)));
    }
  }
  printf("%lu\n", checksum);
}
