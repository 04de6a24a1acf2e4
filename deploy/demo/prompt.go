package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
)

// prompt keeps the servers up, and runs SQL for those who have no client at hand.
func (s *stage) prompt(ctx context.Context) error {
	fmt.Println("\nEverything stays up until Ctrl-C, and an edit of rules.yaml takes effect at once. From another terminal:")
	say("mysql -u root -h %s shop", strings.Replace(s.mysql.Addr, ":", " -P ", 1))
	say("redis-cli -u %s", s.redis.URL())
	say("curl http://%s/metrics", s.listen)
	say("tail -f %s", s.logPath())
	say("export %s", strings.Join(s.env, " "))
	fmt.Println("Or change a row here, and see which keys go:")
	say("UPDATE shop.categories SET name = 'Loose tea' WHERE id = 1")

	lines := make(chan string)
	go func() { // a read of the terminal cannot be cancelled, so this may outlast the prompt
		defer close(lines)
		for scanner := bufio.NewScanner(os.Stdin); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	for {
		fmt.Print("mysql> ")
		select {
		case <-ctx.Done():
			return nil
		case statement, ok := <-lines:
			if !ok {
				return nil
			}
			if err := s.try(ctx, statement); err != nil && ctx.Err() == nil {
				say("%v", err)
			}
		}
	}
}

// try runs a statement on a full cache, and prints the keys that it cost.
func (s *stage) try(ctx context.Context, statement string) error {
	if strings.TrimSpace(statement) == "" {
		return nil
	}
	if err := s.fillCache(ctx); err != nil {
		return err
	}
	if _, err := s.mysql.DB.ExecContext(ctx, "USE shop; "+statement); err != nil {
		return err
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	missing, err := s.missing(ctx)
	if err == nil {
		say("gone:  %s", cmp.Or(strings.Join(missing, "  "), "nothing"))
	}
	return err
}
