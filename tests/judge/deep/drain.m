// A consumed argument and a retained result.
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

__attribute__((ns_returns_retained)) Node *last(__attribute__((ns_consumed)) Node *list) {
  if (!list->right) return list;
  return last(list->right);
}

int main(int argc, char **argv) {
  long size = size_argument(argc, argv), result;
  @autoreleasepool {
    Node *list = nil;
    for (long i = size; i > 0; i--) list = node(i, nil, list);
    result = last(list)->value;
  }
  printf("%ld\n", result);
  return result != size;
}
