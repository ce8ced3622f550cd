using System;

namespace Throng.Tests
{
    internal static class AllocationTests
    {
        /// <summary>All that a game does with a frame, but for the socket: decoding, events, typed reads, prediction, an input and the stage.</summary>
        public static void ASteadyFrameAllocatesNothing()
        {
            const int entities = 1000, warmUp = 10, measured = 50;
            Check.That(Check.Allocated(() => GC.KeepAlive(new byte[100])) >= 100, "the runtime counts allocations");
            (Rig rig, Predictor<Vec3, Walk> me) = PredictorTests.Walking(0, 3);
            var stage = new Stage(rig.Client.Mirror);
            int updates = 0, notes = 0;
            rig.Socket.Deaf = true;
            rig.Client.Updated += entity => updates += entity.Changed("position") && entity.Get<Place>().X > 0 ? 1 : 0;
            rig.Client.EventReceived += happened => notes += happened.TryGet(out Note _) ? 1 : 0;
            FrameBuilder entering = new FrameBuilder(11), waking = new FrameBuilder(12).Wake(1);
            for (ulong id = 100; id < 100 + entities - 1; id++)
            {
                entering.Enter(id, id % 50 + 0.01);
                waking.Wake(1);
            }
            rig.Show(entering);
            rig.Show(waking);

            Action play = () =>
            {
                rig.Client.Poll();
                me.Send(new Walk { X = 0.01f }, rig.Client.Clock.Tick(rig.Now));
                stage.Update(me.Position, rig.Client.Mirror.Tick - 0.5);
            };
            long allocated = 0;
            for (uint i = 0; i < warmUp + measured; i++)
            {
                FrameBuilder frame = new FrameBuilder(13 + i).Applied(i).WithBytes(5, 0x2a, 1, 3).WithBytes(6, 0x12, 1, 4);
                for (int entity = 0; entity < entities; entity++)
                {
                    frame.Coast();
                }
                byte[] data = frame.Build();
                rig.Socket.Waiting.Enqueue(new Packet { Data = data, Count = data.Length });
                long bytes = Check.Allocated(play);
                allocated += i < warmUp ? 0 : bytes;
            }
            Check.Equal((updates, notes, stage.Figures.Count), (entities * (1 + warmUp + measured), warmUp + measured, entities));
            Check.Equal(allocated, 0);
        }
    }
}
