// A leaderboard kept in a skip list: scores come and go, and ranges are summed.
// sizes: check 1000, full 500000
#include "runtime.h"

enum { Levels = 8, Scores = 4096 };

@interface Player : NSObject
@property(nonatomic) long number, games;
@end

@implementation Player
@end

@interface Tower : NSObject {
@public
  long score;
  Player *player;
  Tower *next[Levels];
}
@end

@implementation Tower
@end

static Tower *last_below(Tower *tower, int level, long score) {
  for (Tower *ahead = tower->next[level]; ahead && ahead->score < score; ahead = ahead->next[level]) tower = ahead;
  return tower;
}

static Tower *first_from(Tower *head, long score) {
  Tower *tower = head;
  for (int level = Levels - 1; level >= 0; level--) tower = last_below(tower, level, score);
  return tower->next[0];
}

@interface Leaderboard : NSObject {
  Tower *head;
  unsigned long coin;
}
@end

@implementation Leaderboard
- (instancetype)init {
  if ((self = [super init])) head = [Tower new];
  return self;
}

- (Player *)playerWithScore:(long)score {
  Tower *tower = first_from(head, score);
  return tower && tower->score == score ? tower->player : nil;
}

- (void)insert:(Player *)player score:(long)score {
  Tower *added = [Tower new];
  added->score = score;
  added->player = player;
  int height = 1;
  while (height < Levels && next_random(&coin, 3) == 0) height++;
  Tower *before = head;
  for (int level = Levels - 1; level >= 0; level--) {
    before = last_below(before, level, score);
    if (level >= height) continue;
    added->next[level] = before->next[level];
    before->next[level] = added;
  }
}

- (void)removeScore:(long)score {
  Tower *before = head;
  for (int level = Levels - 1; level >= 0; level--) {
    before = last_below(before, level, score);
    Tower *gone = before->next[level];
    if (gone && gone->score == score) before->next[level] = gone->next[level];
  }
}

- (void)from:(long)low to:(long)high visit:(void (^)(Player *, long))visit {
  for (Tower *tower = first_from(head, low); tower && tower->score <= high; tower = tower->next[0])
    visit(tower->player, tower->score);
}
@end

int main(int argc, char **argv) {
  unsigned long seed = 11;
  __block unsigned long checksum = 0;
  Leaderboard *board = [[Leaderboard alloc] init];
  for (long i = size_argument(argc, argv); i > 0; i--) {
    @autoreleasepool {
      long score = next_random(&seed, Scores);
      Player *player = [board playerWithScore:score];
      if (!player) {
        player = [Player new];
        player.number = i;
        [board insert:player score:score];
      } else if (++player.games > 1) {
        [board removeScore:score];
      }
      if (i % 8 == 0)
        [board from:score to:score + 64 visit:^(Player *rival, long points) {
          checksum = mix(checksum, rival.number - player.number + points);
        }];
    }
  }
  printf("%lu\n", checksum);
}
