program: main.o src/gain.o
	$(CC) -o $@ $^

main.o src/gain.o: src/gain.h
