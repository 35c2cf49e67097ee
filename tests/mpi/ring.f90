! Passes a number around a ring, and waits for it by testing.
program ring
  use mpi
  implicit none
  integer :: rank, ranks, got, total, request, error
  logical :: is_done

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, request, error)
  call MPI_Send(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 0, MPI_COMM_WORLD, error)
  is_done = .false.
  do while (.not. is_done)
    call MPI_Test(request, is_done, MPI_STATUS_IGNORE, error)
  end do
  call MPI_Reduce(got, total, 1, MPI_INTEGER, MPI_SUM, 0, MPI_COMM_WORLD, error)
  if (rank == 0) print '(a, i0, a, f0.1, a)', 'total ', total, ' after ', MPI_Wtime() * 1d6, ' us'
  call MPI_Finalize(error)
end program
