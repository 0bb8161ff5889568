import threading

import double


def layer():
    double.launch(b"tanh", 3000)  # layer


def train():
    for _ in range(2):
        layer()  # train


def background():
    double.launch(b"decode", 1000)  # background


double.start()
train()  # main
thread = threading.Thread(target=background)
thread.start()
thread.join()
double.synchronize()
