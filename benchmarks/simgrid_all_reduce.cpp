// The all-axes-ring all-reduce on a cubic torus, message by message, for simgrid_all_reduce.py.
// Arguments: PLATFORM.xml SIDE BYTES. Prints the simulated seconds and the CPU seconds.
#include <simgrid/s4u.hpp>

#include <array>
#include <cstdio>
#include <ctime>
#include <string>
#include <vector>

namespace sg4 = simgrid::s4u;

static int side;
static double bytes;
static std::vector<sg4::Mailbox*> inboxes; // Six to a chip, one for each port.

static int neighbour(int chip, int port)
{
  int stride = port / 2 == 0 ? 1 : port / 2 == 1 ? side : side * side;
  int place  = chip / stride % side;
  return chip + ((place + (port % 2 ? side - 1 : 1)) % side - place) * stride;
}

// A third of the array starts on each axis, so all six ports carry the same amount at every step.
static void run_chip(int chip)
{
  static int token;
  std::array<int*, 6> received;
  double third = bytes / 3;
  for (int shards : {side, side * side, side * side * side, side * side * side, side * side, side})
    for (int step = 1; step <= side / 2; step++) {
      // The chip opposite on a ring gets half of a shard from each side.
      double size = third / shards / (2 * step == side ? 2 : 1);
      std::vector<sg4::CommPtr> messages;
      for (int port = 0; port < 6; port++) {
        messages.push_back(inboxes[6 * chip + port]->get_async<int>(&received[port]));
        messages.push_back(inboxes[6 * neighbour(chip, port) + (port ^ 1)]->put_async(&token, size));
      }
      for (auto& message : messages)
        message->wait();
    }
}

int main(int argc, char** argv)
{
  sg4::Engine engine(&argc, argv);
  side  = std::stoi(argv[2]);
  bytes = std::stod(argv[3]);
  engine.load_platform(argv[1]);
  int chips = side * side * side;
  for (int inbox = 0; inbox < 6 * chips; inbox++)
    inboxes.push_back(sg4::Mailbox::by_name(std::to_string(inbox)));
  for (int chip = 0; chip < chips; chip++)
    sg4::Actor::create("chip", engine.host_by_name("chip" + std::to_string(chip)), run_chip, chip);
  engine.run();
  std::printf("%.12g %.6g\n", sg4::Engine::get_clock(), static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
}
