// Each step makes a new object from the last two, which swap places; memory stays bounded.
// sizes: check 1000, full 3000000
#include "runtime.h"

@interface Node : NSObject {
@public
  long value;
  Node *left, *right;
}
@end
@implementation Node
@end

static Node *node(long value, Node *left, Node *right) {
  Node *made = [[Node alloc] init];
  made->value = value;
  made->left = left;
  made->right = right;
  return made;
}

Node *grow(Node *older, Node *newer, long steps) {
  if (steps == 0) return newer;
  return grow(newer, node(older->value + 1, nil, nil), steps - 1);
}

int main(int argc, char **argv) {
  long size = size_argument(argc, argv), result;
  @autoreleasepool {
    result = grow(node(0, nil, nil), node(0, nil, nil), size)->value;
  }
  printf("%ld\n", result);
  return result != (size + 1) / 2;
}
