// A binary search tree under ARC. Looking through it frees nothing, so it needs no counting.
//
// tree.ll is what clang makes of this file before any ARC optimization. To make it again, run
// `./regenerate > tree.ll` in this folder.
#include "runtime.h"

@interface Tree : NSObject {
@public
  Tree *left, *right;
  long key;
}
@end

@implementation Tree
@end

bool contains(Tree *tree, long key) {
  while (tree && tree->key != key) tree = key < tree->key ? tree->left : tree->right;
  return tree != nil;
}

long smallest(Tree *tree) {
  while (tree->left) tree = tree->left;
  return tree->key;
}

long height(Tree *tree) {
  if (!tree) return 0;
  long left = height(tree->left), right = height(tree->right);
  return 1 + (left > right ? left : right);
}

void attach(Tree *tree, Tree *leaf) {
  for (;;) {
    Tree *next = leaf->key < tree->key ? tree->left : tree->right;
    if (!next) break;
    tree = next;
  }
  if (leaf->key < tree->key)
    tree->left = leaf;
  else
    tree->right = leaf;
}

int main(void) {
  Tree *tree = [Tree new];
  tree->key = 500;
  for (long i = 1; i < 1000; i++) {
    Tree *leaf = [Tree new];
    leaf->key = i * 617 % 1009;
    attach(tree, leaf);
  }
  printf("height %ld, smallest %ld, has 42: %d\n", height(tree), smallest(tree), contains(tree, 42));
}
