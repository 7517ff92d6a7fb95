// One self call stays and the other becomes a loop, with a message between the steps.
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

@interface Scale : NSObject
@end
@implementation Scale
- (long)weigh:(Node *)tree {
  return 2 * tree->value;
}
@end

long total(Node *tree, Scale *scale) {
  if (!tree) return 0;
  return total(tree->left, scale) + [scale weigh:tree] + total(tree->right, scale);
}

int main(int argc, char **argv) {
  long size = size_argument(argc, argv), result;
  @autoreleasepool {
    Node *tree = nil;
    for (long i = 0; i < size; i++) tree = node(1, node(2, nil, nil), tree);
    result = total(tree, [[Scale alloc] init]);
  }
  printf("%ld\n", result);
  return result != 6 * size;
}
