// Two self calls, each through the return handshake: a search of a tree that zigzags.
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

Node *search(Node *tree, long value) {
  if (!tree) return nil;
  if (value < tree->value) return search(tree->left, value);
  if (value > tree->value) return search(tree->right, value);
  return tree;
}

int main(int argc, char **argv) {
  long size = size_argument(argc, argv), result;
  @autoreleasepool {
    Node *tree = node(size, nil, nil);
    for (long i = 1; i <= size / 2; i++) tree = node(size + i, node(size - i, nil, tree), nil);
    result = search(tree, size)->value;
  }
  printf("%ld\n", result);
  return result != size;
}
