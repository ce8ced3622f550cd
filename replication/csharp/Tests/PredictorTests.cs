using System;
using System.Threading.Tasks;

namespace Throng.Tests
{
    internal static class PredictorTests
    {
        public static void AnInputShowsAtOnceAndIsNotCorrected()
        {
            (Rig rig, Predictor<Vec3, Walk> me) = Walking(98, 3);
            Check.Near(me.Position, 1);
            rig.Show(new FrameBuilder(11).Applied(1).Rewrite(99));
            rig.Show(new FrameBuilder(12).Applied(3).Rewrite(1));
            Check.Near(me.Position, 1);
            Check.Equal(me.Corrections, 0);
        }

        public static void ACorrectionIsSmoothedUnlessItIsFar()
        {
            (Rig rig, Predictor<Vec3, Walk> me) = Walking(10, 2);
            me.SnapDistance = 5;
            rig.Show(new FrameBuilder(11).Applied(1).Rewrite(15));
            Check.Near(me.State, 16);
            foreach (double x in new[] { 12, 14, 16, 16 })
            {
                Check.Near(me.Position, x);
                rig.Pass(0.05);
            }
            rig.Show(new FrameBuilder(12).Applied(1).Rewrite(40));
            Check.Near(me.Position, 41);
            Check.Equal(me.Corrections, 2);
        }

        public static void ARefusedInputIsTakenBack()
        {
            (Rig rig, Predictor<Vec3, Walk> me) = Walking(10, 3);
            rig.Tell("refusal", new JsonTree { ["code"] = "failed_precondition", ["sequence"] = 2UL });
            rig.Show(new FrameBuilder(11));
            Check.Near(me.State, 12);
            Check.Equal(me.Corrections, 1);
        }

        public static void ItStaysRightThroughANewSessionHistoryAndSchema()
        {
            (Rig rig, Predictor<Vec3, Walk> me) = Walking(10, 4);
            rig.Cut();
            me.Send(new Walk { X = 1 });
            rig.Join(11, tick: 20, applied: 1);
            rig.Refresh = () => Task.FromResult(Rig.Token(2, 1, 2));
            rig.Cut();
            rig.Join(12, tick: 30);
            rig.Cut();
            rig.Join(13, tick: 5, applied: 3, history: 1);
            rig.Cut();
            rig.Join(14, tick: 6, applied: 4, history: 1, schema: Golden.Schema.Text.Replace("\"say\"", "\"shout\""));
            Check.Near(me.Position, 15);
            Check.Equal((me.Corrections, rig.Client.Pending), (0L, 1));
        }

        public static void AnInputThatIsNotSentIsNotPredicted()
        {
            (Rig _, Predictor<Vec3, Walk> me) = Walking(0, Client.MaxPending + 5);
            Check.Near(me.State, Client.MaxPending);
            (_, me) = Walking(0, 1);
            Check.Throws<ArgumentException>("NaN", () => me.Send(new Walk { X = float.NaN }));
            Check.Near(me.State, 1);
        }

        public static void MoreThanThePositionCanBeCompared()
        {
            (Rig rig, Predictor<Vec3, Walk> me) = Walking(0, 1);
            me.Agree = (_, _) => false;
            rig.Show(new FrameBuilder(11));
            Check.Equal(me.Corrections, 1);
        }

        internal static (Rig, Predictor<Vec3, Walk>) Walking(double x, int steps)
        {
            var rig = new Rig();
            var me = new Predictor<Vec3, Walk>(rig.Client, entity => entity.Position, (at, walk) => at + new Vec3(walk.X, 0), at => at);
            Check.That(!me.Ready, "there is no state before the first frame");
            rig.Join(x);
            for (int i = 0; i < steps; i++)
            {
                me.Send(new Walk { X = 1 });
            }
            return (rig, me);
        }
    }
}
