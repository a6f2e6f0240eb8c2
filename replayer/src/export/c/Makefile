CFLAGS ?= -O2 -g -Wall -Wextra

repro: *.c *.h
	$(CC) -std=gnu11 $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o repro *.c -ldl -lm

clean:
	rm -f repro

.PHONY: clean
