// Each link comes from a getter, and the function returns nothing.
// sizes: check 1000, full 3000000
#include "runtime.h"

@interface Node : NSObject {
@public
  long value;
  Node *left, *right;
}
@end
@implementation Node
- (Node *)next {
  return right;
}
@end

static Node *node(long value, Node *left, Node *right) {
  Node *made = [[Node alloc] init];
  made->value = value;
  made->left = left;
  made->right = right;
  return made;
}

void add_up(Node *list, long *sum) {
  if (!list) return;
  *sum += list->value;
  add_up([list next], sum);
}

int main(int argc, char **argv) {
  long size = size_argument(argc, argv), result;
  @autoreleasepool {
    Node *list = nil;
    for (long i = 0; i < size; i++) list = node(1, nil, list);
    result = 0;
    add_up(list, &result);
  }
  printf("%ld\n", result);
  return result != size;
}
