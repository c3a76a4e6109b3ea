/* MPI 4's sessions, alone and with MPI_Init. The argument is a list of steps:
 *
 *   I, F   MPI_Init and MPI_Finalize
 *   A, B   start that session
 *   a, b   end it
 *
 * After each step, every communicator that is still alive must work, and through hcomm. */
#include "expect.h"

#ifdef MPI_SESSION_NULL

enum { kWorld = 2, kOwners, kKeys = 8 };

static MPI_Session sessions[kWorld];
static MPI_Comm comms[kOwners];
static bool alive[kOwners];

/* If the layer kept a key from before MPI restarted, one of these would have its number. The layer
 * would take the communicator's attribute for its own, and the type's to mean "in order". */
static void setAttributes(MPI_Comm comm, MPI_Datatype type) {
  static char notTheLayers[1024];
  for (int each = 0; each < kKeys; ++each) {
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(comm, key, notTheLayers);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
    MPI_Type_set_attr(type, key, notTheLayers);
  }
}

static void use(MPI_Comm comm, bool withAttributes) {
  MPI_Datatype swapped;
  MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &swapped);
  MPI_Type_commit(&swapped);
  if (withAttributes) setAttributes(comm, swapped);
  int all[4] = {0};
  EXPECT(sums(comm));
  EXPECT(MPI_Allgather((int[]){1, 2}, 1, swapped, all, 2, MPI_INT, comm) == MPI_SUCCESS);
  EXPECT(memcmp(all, (int[]){2, 1, 2, 1}, sizeof all) == 0);
  MPI_Type_free(&swapped);
}

static void start(int owner) {
  static bool first = true;
  if (owner == kWorld) {
    MPI_Init(NULL, NULL);
    EXPECT(sums(MPI_COMM_WORLD));
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[owner]);
  } else {
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &sessions[owner]);
    MPI_Group_from_session_pset(sessions[owner], "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comms[owner]);
    MPI_Group_free(&group);
  }
  const int before = segments();
  use(comms[owner], !first);
  EXPECT(segments() > before);
  first = false;
  alive[owner] = true;
}

static void end(int owner) {
  const int before = segments();
  MPI_Comm_free(&comms[owner]);
  EXPECT(segments() < before);
  EXPECT((owner == kWorld ? MPI_Finalize() : MPI_Session_finalize(&sessions[owner])) == 0);
  alive[owner] = false;
}

int main(int argc, char** argv) {
  static const char starts[] = "ABI", ends[] = "abF";
  EXPECT(argc == 2);
  for (const char* step = argv[1]; *step != '\0'; ++step) {
    for (int owner = 0; owner < kOwners; ++owner) {
      if (*step == starts[owner]) start(owner);
      if (*step == ends[owner]) end(owner);
    }
    bool any = false;
    for (int owner = 0; owner < kOwners; ++owner) {
      if (alive[owner]) use(comms[owner], false);
      any = any || alive[owner];
    }
    EXPECT((segments() != 0) == any);
  }
  return 0;
}

#else

int main(void) {
  puts("skipped: this MPI has no sessions");
  return kSkipped;
}

#endif
