// A spell checker: a trie of words, and suggestions within an edit distance.
// sizes: check 150, full 40000
#include "runtime.h"
#include <string.h>

enum { Letters = 8, MaxLength = 9 };

@interface Word : NSObject {
@public
  char text[MaxLength + 1];
}
@property(nonatomic) long uses;
@end

@implementation Word
+ (instancetype)randomWord:(unsigned long *)seed {
  Word *word = [[self alloc] init];
  long length = 3 + next_random(seed, MaxLength - 3);
  for (long i = 0; i < length; i++) word->text[i] = 'a' + next_random(seed, Letters);
  return word;
}

- (Word *)wordWithTypo:(unsigned long *)seed {
  Word *typo = [[Word alloc] init];
  strcpy(typo->text, text);
  typo->text[next_random(seed, strlen(text))] = 'a' + next_random(seed, Letters);
  return typo;
}
@end

@interface TrieNode : NSObject {
@public
  TrieNode *children[Letters];
  Word *word;
}
@end

@implementation TrieNode
@end

@interface Suggestion : NSObject
@property(nonatomic) Word *word;
@property(nonatomic) Suggestion *next;
@end

@implementation Suggestion
@end

static TrieNode *descend(TrieNode *node, const char *text) {
  for (; node && *text; text++) node = node->children[*text - 'a'];
  return node;
}

static Suggestion *suggest(TrieNode *node, const char *text, int edits, Suggestion *found) {
  if (!node) return found;
  if (!*text && node->word) {
    Suggestion *suggestion = [Suggestion new];
    suggestion.word = node->word;
    suggestion.next = found;
    found = suggestion;
  }
  if (*text) found = suggest(node->children[*text - 'a'], text + 1, edits, found);
  if (edits == 0) return found;
  if (*text) found = suggest(node, text + 1, edits - 1, found);
  for (int letter = 0; letter < Letters; letter++) {
    TrieNode *child = node->children[letter];
    if (!child) continue;
    found = suggest(child, text, edits - 1, found);
    if (*text && letter != *text - 'a') found = suggest(child, text + 1, edits - 1, found);
  }
  return found;
}

@interface Dictionary : NSObject
@property(nonatomic, readonly) TrieNode *root;
@end

@implementation Dictionary
- (instancetype)init {
  if ((self = [super init])) _root = [TrieNode new];
  return self;
}

- (void)learn:(Word *)word {
  TrieNode *node = self.root;
  for (const char *letter = word->text; *letter; letter++) {
    if (!node->children[*letter - 'a']) node->children[*letter - 'a'] = [TrieNode new];
    node = node->children[*letter - 'a'];
  }
  if (!node->word) node->word = word;
  node->word.uses += 1;
}

- (Word *)correct:(Word *)word {
  TrieNode *exact = descend(self.root, word->text);
  if (exact && exact->word) return exact->word;
  Word *best = nil;
  for (Suggestion *it = suggest(self.root, word->text, 1, nil); it; it = it.next)
    if (!best || it.word.uses > best.uses) best = it.word;
  return best;
}
@end

int main(int argc, char **argv) {
  unsigned long seed = 5, checksum = 0;
  long size = size_argument(argc, argv);
  Dictionary *dictionary = [[Dictionary alloc] init];
  for (long i = 0; i < size; i++) {
    @autoreleasepool {
      Word *word = [Word randomWord:&seed];
      [dictionary learn:word];
      for (int attempt = 0; attempt < 3; attempt++) {
        Word *correction = [dictionary correct:[word wordWithTypo:&seed]];
        checksum = mix(checksum, correction ? correction->text[1] + correction.uses : 0);
      }
    }
  }
  printf("%lu\n", checksum);
}
